apiVersion: 1
providers:
  - name: veilface
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
