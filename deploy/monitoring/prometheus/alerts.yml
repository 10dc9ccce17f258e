groups:
  - name: veilface
    rules:
      - alert: ServiceDown
        expr: (count(count by (service) (up{job="veilface"} == 1)) or vector(0)) < 4
        for: 1m
        annotations: {summary: "A service is not answering"}
      - alert: DatabaseDown
        # Auth reads this from the database at each scrape.
        expr: absent(veilface_erasures_pending)
        for: 1m
        annotations: {summary: "No replica of auth can read the database"}
      - alert: RequestsFailing
        expr: sum(rate(veilface_request_seconds_count{status=~"5.."}[2m])) / sum(rate(veilface_request_seconds_count[2m])) > 0.05
        for: 3m
        annotations: {summary: "Over 5 % of requests fail. The doctor says why"}
      - alert: SlowDecisions
        expr: histogram_quantile(0.95, sum by (le) (rate(veilface_request_seconds_bucket{route=~".*/(identify|verify)"}[5m]))) > 3
        for: 5m
        annotations: {summary: "Round trips are over 3 s"}
      - alert: LivenessFailing
        expr: sum by (check) (increase(veilface_liveness_failures_total[10m])) > 20
        for: 0m
        annotations: {summary: "Many faces are refused as not live: an attack, or a change of light. The audit log says where"}
      - alert: DoorNotOpening
        # A door's first failure begins its series, in which `increase` sees no rise.
        expr: >-
          increase(veilface_door_orders_total{result="failed"}[10m]) > 0 or
          (veilface_door_orders_total{result="failed"} unless veilface_door_orders_total{result="failed"} offset 10m)
        for: 0m
        annotations: {summary: "An order to open door {{ $labels.door }} failed. The doctor says why"}
      - alert: ErasuresStuck
        expr: min_over_time(veilface_erasures_pending[15m]) > 0
        for: 0m
        annotations: {summary: "Erasures are not being purged"}
      - alert: JobFailing
        expr: veilface_job_failures >= 8
        for: 5m
        annotations: {summary: "A gallery's job keeps failing"}
      - alert: VendorBehind
        expr: min_over_time(veilface_webhooks_pending[30m]) > 0
        for: 0m
        annotations: {summary: "A vendor, or an engine's webhook, is not taking events"}
      - alert: CertificateEnding
        expr: veilface_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        annotations: {summary: "A certificate was not renewed"}
