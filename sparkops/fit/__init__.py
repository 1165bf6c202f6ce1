"""Statistics that estimators ask for, collected together in few scans."""
