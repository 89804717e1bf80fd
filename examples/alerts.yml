# Prometheus rules. Each gateway reports the whole store's gauges, hence max(). The remedies are in docs/runbook.md.
groups:
  - name: edsn-gateway
    rules:
      - alert: EdsnGatewayDown
        expr: up{job="edsn-gateway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The gateway or its store does not answer" }
      - alert: EdsnTasksInError
        expr: max(edsn_tasks{state="error"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $value }} tasks wait for an operator" }
      - alert: EdsnNothingIsSent
        expr: max by (service) (edsn_service_held) == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A certificate or setting stops {{ $labels.service }}" }
      - alert: EdsnOutage
        expr: max by (service) (edsn_service_outage) == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.service }} does not answer" }
      - alert: EdsnOldPendingTask
        expr: max(edsn_oldest_pending_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A task has been pending for over an hour" }
      - alert: EdsnUncheckedMarks
        expr: max(edsn_marked_tasks) > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} possible duplicates or losses are not checked" }
      - alert: EdsnFailedJobs
        expr: max(edsn_jobs{state="error"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} jobs have failed" }
      - alert: EdsnInputFails
        expr: max by (profile) (edsn_input_failing) == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The input of {{ $labels.profile }} fails" }
      - alert: EdsnManyFaults
        expr: sum(rate(edsn_faults_total[10m])) > 0.2 * sum(rate(edsn_attempts_total[10m]))
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Over a fifth of the attempts get a fault" }
      - alert: EdsnLongPause
        expr: max by (service) (edsn_service_paused) == 1
        for: 4h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.service }} is still paused" }
      - alert: EdsnCertificateExpires
        expr: min by (owner) (edsn_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "The certificate of {{ $labels.owner }} expires within three weeks" }
