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
      - First run: index.md
      - A worked example: example.md
      - A real pump: pump.md
  - Build a model:
      - Your data: your-data.md
      - Databases: databases.md
      - Fitting: fitting.md
      - Settings for common machines: machines.md
  - Read a finding:
      - Reading the results: results.md
      - Failed sensors: sensors.md
  - Keep it running:
      - Nightly jobs: nightly.md
      - Fleets: fleet.md
      - A week's summary: summary.md
      - An asset's record: record.md
      - A year with an asset: year.md
  - Watch a plant live:
      - Going live: live.md
      - The live page: live-page.md
  - Judge the method:
      - How it decides: how-it-decides.md
      - How faults are named: naming.md
      - Process benchmarks: benchmarks.md
      - Sensor benchmarks: benchmarks-sensors.md
      - Speed: speed.md
  - Do research:
      - The DMCA-BiGRUN paper: dmca-bigrun.md
      - DMCA-BiGRUN's tables: dmca-bigrun-tables.md
      - The MAM-Net paper: mam-net.md
      - MAM-Net's tables: mam-net-tables.md
      - Networks: models.md
      - Data sets: datasets.md
  - Look up or contribute:
      - Reference: reference.md
      - Architecture: architecture.md
