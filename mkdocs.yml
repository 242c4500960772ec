site_name: keras-vreid
site_description: Find the same vehicle across cameras.
site_dir: build/manual
# Pages link to each other's files, so the site also opens from a disk.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would be fetched from a third party.
  features: [navigation.sections, content.code.copy]

hooks: [scripts/manual.py]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "!^(build|call|compute_output_shape|get_config|from_config)$"]
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, returns_multiple_items: false}

nav:
  - Home: index.md
  - Tutorials:
      - tutorial-survey.md
      - tutorial-fine-tune.md
      - tutorial-papers.md
  - Counting and journeys:
      - video.md
      - sites.md
      - review.md
      - privacy.md
  - Searching:
      - data.md
      - search.md
      - galleries.md
      - adapting.md
      - fusion.md
  - Models:
      - zoo.md
      - training.md
      - backbones.md
      - backgrounds.md
      - evaluation.md
      - papers.md
      - simulator.md
  - Deploying:
      - engines.md
      - serving.md
      - trackers.md
      - scaling.md
  - Reference:
      - commands.md
      - api.md
      - methods.md
      - benchmarks.md
      - architecture.md
      - CHANGELOG.md
