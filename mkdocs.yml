site_name: lesionlab
site_description: Lesion, information and topology analysis of evolved neural agents
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            show_source: false
            merge_init_into_class: true
            separate_signature: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            filters: ["!^_", "!^(done|fill_groups)$"]
hooks:
  - scripts/manual_hook.py
markdown_extensions:
  - tables
  - mkdocs-click
  - pymdownx.superfences
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - tutorials/demo.md
      - tutorials/polyworld.md
      - tutorials/lesions.md
      - tutorials/recordings.md
  - Guides:
      - data-model.md
      - extending.md
      - figures.md
      - clusters.md
      - exports.md
  - Methods:
      - methods/lesions.md
      - methods/information.md
      - methods/networks.md
      - methods/views.md
      - methods/trends.md
      - methods/forager.md
      - methods/ecology.md
  - The papers:
      - papers/segev.md
      - papers/lizier.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/variables.md
      - benchmarks.md
      - architecture.md
