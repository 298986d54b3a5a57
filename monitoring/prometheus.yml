# prometheus --config.file=monitoring/prometheus.yml
rule_files: [alerts.yml]

scrape_configs:
  - job_name: weft
    scrape_interval: 5s
    static_configs:
      - targets: ["127.0.0.1:9464"]
