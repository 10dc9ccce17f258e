global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: veilface
    dns_sd_configs:
      - names: [edge, auth, keyvault, gpu-crypto]
        type: A
        port: 9100
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
