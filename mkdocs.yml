site_name: graphssl
site_description: GCN, Planetoid, their baselines and your own models in PyTorch Lightning
use_directory_urls: false

theme:
  name: material
  font: false # The built site asks nothing of the network.
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [site.css]
plugins: [search]
hooks: [scripts/publishing/site_links.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /repository/

nav:
  - Start:
      - Overview: index.md
      - getting-started.md
      - concepts.md
      - alternatives.md
  - Tutorials:
      - planetoid.md
      - love-island.md
      - changing-models.md
      - own-data.md
      - forecasts.md
  - How-to guides:
      - runs.md
      - own-models.md
      - targets.md
      - tuning.md
      - paper.md
      - explain.md
      - servers.md
      - wandb.md
  - Reference:
      - models.md
      - data.md
      - reports.md
      - api.md
      - classes.md
      - development.md
  - Evidence:
      - results.md
      - performance.md
      - limitations.md
