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
  - First run: index.md
  - Your data: your-data.md
  - Fitting: fitting.md
  - Reading the results: results.md
  - A year with an asset: year.md
  - Sensors: sensors.md
  - Nightly jobs: nightly.md
  - Going live: live.md
  - The live page: live-page.md
  - Fleets: fleet.md
  - How it decides: how-it-decides.md
  - Benchmarks:
      - Process faults: benchmarks.md
      - Sensor faults: benchmarks-sensors.md
      - Speed: speed.md
      - The DMCA-BiGRUN paper: dmca-bigrun.md
      - The MAM-Net paper: mam-net.md
  - Reference:
      - Commands, Python and the model file: reference.md
      - Models: models.md
      - Data sets: datasets.md
  - Architecture: architecture.md
