site_name: offnormal
site_description: Process and sensor fault diagnosis for plants and gas sensor arrays
use_directory_urls: false  # so that site/index.html works from the disk

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start:
      - index.md
      - example.md
      - gas-array.md
      - papers.md
  - Build a model:
      - your-data.md
      - databases.md
      - fitting.md
      - machines.md
  - Understand a finding:
      - results.md
      - sensors.md
  - Keep it running:
      - nightly.md
      - year.md
      - fleet.md
      - record.md
  - Go live:
      - live.md
      - live-sources.md
      - live-page.md
  - Judge the method:
      - pump.md
      - how-it-decides.md
      - naming.md
      - benchmarks.md
      - benchmarks-sensors.md
      - speed.md
  - Do research:
      - dmca-bigrun.md
      - dmca-bigrun-tables.md
      - mam-net.md
      - mam-net-tables.md
      - models.md
      - recipes.md
      - datasets.md
  - Look up:
      - commands.md
      - python.md
      - settings.md
      - reference.md
  - Contribute:
      - architecture.md
