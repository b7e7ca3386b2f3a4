global:
  scrape_interval: 30s
  scrape_timeout: 30s  # A scrape takes about a second for each 1,000 models.
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # TrimtabDown looks for this job name. List every replica under it: the rules count each model once.
  - job_name: trimtab
    authorization:
      credentials_file: /run/secrets/metrics_key
    static_configs:
      - targets: ["api:8000"]

  # The address is `metrics` in the connector's file. A connector that has never run raises no alert.
  - job_name: trimtab-connector
    static_configs:
      - targets: ["connector:9464"]

# To be told of alerts, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
