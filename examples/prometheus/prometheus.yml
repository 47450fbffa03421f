# Scrapes machines that run, for example:
#   gatord --metrics :9464 -C ftrace_mce_count,ftrace_thermal_trip_count
# Only x86 has ftrace_mce_count; leave it out elsewhere.
# Start it with: prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: gavial
    static_configs:
      - targets: ["127.0.0.1:9464"]
