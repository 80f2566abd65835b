site_name: schedop
hooks: [tools/site.py]
theme:
  name: material
  font: false
  features: [content.code.copy]
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.superfences:
      custom_fences: [{name: mermaid, class: mermaid}]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: README.md
  - Guides:
      - docs/guides/do-you-need-it.md
      - docs/guides/tutorial.md
      - docs/guides/install.md
      - docs/guides/recipes.md
      - docs/guides/routing.md
      - docs/guides/gitops.md
      - docs/guides/what-if.md
      - docs/guides/saving-nodes.md
      - docs/guides/setups.md
      - docs/guides/runbook.md
  - Commands: []  # tools/site.py lists the commands.
  - Reference:
      - docs/reference/resource.md
      - docs/reference/status.md
      - docs/reference/problems.md
      - docs/reference/rollouts.md
      - docs/reference/guard.md
      - docs/reference/snapshots.md
      - docs/reference/simulation.md
      - docs/reference/versions.md
      - docs/reference/scheduler-plugins.md
      - docs/reference/kai.md
      - docs/reference/monitoring.md
      - docs/reference/security.md
      - docs/reference/sizing.md
      - docs/reference/limits.md
      - docs/reference/glossary.md
  - The project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/contributing/architecture.md
      - docs/contributing/proof.md
      - docs/contributing/testing.md
      - docs/contributing/releases.md
      - benchmarks/README.md
      - SECURITY.md
