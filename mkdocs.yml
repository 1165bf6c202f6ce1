site_name: sparkops
use_directory_urls: false  # So that the site opens from the disk too.
exclude_docs: "*.py\n__pycache__/"
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer]
extra_css: [site.css]
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true, toc_depth: 3}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/docstrings.py]
            filters: ["!^_", "!^[gs]et[A-Z]"]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: false
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Overview: index.md
  - tutorial.md
  - Guides: [ops.md, fitting.md, expressions.md, events.md, own-ops.md, serving.md, stock.md, onnx.md, features.md, drift.md, job.md, daily.md, tensorboard.md, platforms.md]
  - Reference:
      - reference/stages.md
      - reference/functions.md
      - reference/serving.md
      - reference/tensorboard.md
      - performance.md
      - limits.md
      - model-format.md
  - Inside: [architecture.md, development.md]
