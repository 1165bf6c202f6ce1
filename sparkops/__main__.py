from sparkops.job.cli import main

raise SystemExit(main())
