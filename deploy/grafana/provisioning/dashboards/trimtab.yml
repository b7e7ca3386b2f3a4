apiVersion: 1
providers:
  - name: Trimtab
    type: file
    options:
      path: /etc/grafana/dashboards
