# Prometheus rules. The chart wraps them in a PrometheusRule; elsewhere, load this file as it is.
groups:
  # A burn rate of 1 spends the error budget exactly. These are over all of an installation's replicas.
  - name: ostiary-burn-rates
    rules:
      - record: slo:ostiary_budget:ratio
        expr: 1 - max by (namespace, job, slo) (ostiary_slo_objective)
      - record: slo:ostiary_burn:rate5m
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[5m]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[5m])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate30m
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[30m]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[30m])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate1h
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[1h]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[1h])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate2h
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[2h]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[2h])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate6h
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[6h]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[6h])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate1d
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[1d]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[1d])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_burn:rate3d
        expr: |
          (1 - sum by (namespace, job, slo) (rate(ostiary_slo_good_total[3d]))
             / sum by (namespace, job, slo) (rate(ostiary_slo_reviews_total[3d])))
          / slo:ostiary_budget:ratio
      - record: slo:ostiary_bad_reviews:increase6h
        expr: |
          sum by (namespace, job, slo) (increase(ostiary_slo_reviews_total[6h]))
          - sum by (namespace, job, slo) (increase(ostiary_slo_good_total[6h]))

  # The long window shows that it matters, and the short one that it is still going on.
  # Behind the screen reviews may be so few that one is a large share, so it takes ten bad ones to alert.
  - name: ostiary-objectives
    rules:
      - alert: OstiaryBudgetBurningFast
        expr: |
          ((slo:ostiary_burn:rate1h > 14.4 and slo:ostiary_burn:rate5m > 14.4)
           or (slo:ostiary_burn:rate6h > 6 and slo:ostiary_burn:rate30m > 6))
          and slo:ostiary_bad_reviews:increase6h >= 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.slo }} budget for a month will be spent within five days.
          description: Writes to the cluster are slow or go unevaluated. /slo on a replica names the slowest policies.
      - alert: OstiaryBudgetBurningSlowly
        expr: |
          ((slo:ostiary_burn:rate1d > 3 and slo:ostiary_burn:rate2h > 3)
           or (slo:ostiary_burn:rate3d > 1 and slo:ostiary_burn:rate6h > 1))
          and slo:ostiary_bad_reviews:increase6h >= 10
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.slo }} budget will not last the month.
          description: Look for a costly new policy with /slo or `ostiary bench`, or add replicas.

  - name: ostiary-health
    rules:
      # A review that reaches no replica is in no replica's counts, so the burn rates cannot show this.
      - alert: OstiaryNoReplicaReady
        expr: max by (namespace, job) (ostiary_ready) == 0 or absent(ostiary_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway replica is ready.
          description: Writes that the screen cannot pass are refused. `ostiary doctor` says which.
      - alert: OstiaryWorkersRestarting
        expr: sum without (worker) (increase(ostiary_worker_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.instance }} keep being replaced.
          description: Look in the logs for a runaway policy, and at the workers' memory limit.
      - alert: OstiaryPoliciesNotLoaded
        expr: |
          max by (namespace, job) (ostiary_policies{state="broken"}) > 0
          or max by (namespace, job) (ostiary_policy_load_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A policy does not compile, or the last change could not be loaded.
          description: The policy's status and the gateway's log give the field and the cause.
      - alert: OstiaryCertificateExpiring
        expr: min by (namespace, job) (ostiary_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The serving certificate ends within a week.
          description: It should have been renewed by now. Run `ostiary doctor`.

  # The controller has this metric too, so these fire while every gateway is down.
  - name: ostiary-break-glass
    rules:
      - alert: OstiaryEnforcementLifted
        expr: max by (namespace, scope, target) (ostiary_break_glass_deadline_timestamp_seconds)
        labels: {severity: warning}
        annotations:
          summary: Enforcement is lifted for the {{ $labels.scope }} {{ $labels.target }}.
          description: It is to end at {{ $value | humanizeTimestamp }}. `ostiary break-glass` says who lifted it, and why.
          runbook: docs/runbook.md#break-glass
      - alert: OstiaryLiftOverdue
        expr: time() - max by (namespace, scope, target) (ostiary_break_glass_deadline_timestamp_seconds) > 120
        labels: {severity: critical}
        annotations:
          summary: The lift of the {{ $labels.scope }} {{ $labels.target }} has outlasted its deadline.
          description: No replica has ended it. Start one, or run `ostiary break-glass TARGET --end`.
          runbook: docs/runbook.md#a-lift-is-overdue
