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
  - which-method.md
  - Tutorials:
      - tutorials/recordings.md
      - tutorials/lesions.md
      - tutorials/tables.md
      - tutorials/neat.md
      - tutorials/trials.md
      - tutorials/pytorch.md
      - tutorials/polyworld.md
      - tutorials/demo.md
  - Guides:
      - data-model.md
      - stores.md
      - extending.md
      - figures.md
      - gallery.md
      - clusters.md
      - exports.md
      - equivalents.md
  - Methods:
      - methods/experiments.md
      - methods/lesions.md
      - methods/shapley.md
      - methods/information.md
      - methods/estimators.md
      - methods/synergy.md
      - methods/summary.md
      - methods/links.md
      - methods/networks.md
      - methods/direct.md
      - methods/graphs.md
      - methods/views.md
      - methods/trends.md
      - methods/calibration.md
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
