# The panels of the Grafana dashboard, three to a row. templates/dashboard.yaml turns them into Grafana's JSON.
# In a query, OURS selects the replicas of this release, and TEAMS the workloads of the chosen namespaces.
- title: Accelerators held, by queue
  description: What the workloads that Gangkeeper admitted hold.
  type: timeseries
  unit: none
  queries:
    - expr: sum by (queue, resource) (gangkeeper_accelerators_held{TEAMS})
      legend: "{{queue}} {{resource}}"
- title: Accelerators waited for, by queue
  description: What workloads ask for and do not hold yet.
  type: timeseries
  unit: none
  queries:
    - expr: sum by (queue, resource) (gangkeeper_accelerators_waiting{TEAMS})
      legend: "{{queue}} {{resource}}"
- title: Accelerator-hours, by namespace
  description: The total over the chosen range of time.
  type: bargauge
  unit: none
  queries:
    - expr: sum_over_time(sum by (namespace, resource) (gangkeeper_accelerators_held{TEAMS})[$__range:1m]) / 60
      legend: "{{namespace}} {{resource}}"
- title: Time from submission to start
  description: For the workloads that started in the hour before each point.
  type: timeseries
  unit: s
  queries:
    - expr: histogram_quantile(0.5, sum by (queue, le) (rate(gangkeeper_time_to_start_seconds_bucket{TEAMS}[1h])))
      legend: "{{queue}} median"
    - expr: histogram_quantile(0.9, sum by (queue, le) (rate(gangkeeper_time_to_start_seconds_bucket{TEAMS}[1h])))
      legend: "{{queue}} 90th percentile"
- title: Refusals in an hour, by code
  description: Under the modes warn and audit, these are what enforce would have refused.
  type: timeseries
  unit: none
  queries:
    - expr: sum by (code, mode) (increase(gangkeeper_findings_total{OURS, severity="error"}[1h]))
      legend: "{{code}} ({{mode}})"
- title: Broken gangs, requeues and time limits
  description: A broken gang has lost some of its pods, and holds accelerators with the rest.
  type: timeseries
  unit: none
  queries:
    - expr: sum(gangkeeper_broken_gangs{OURS})
      legend: broken gangs
    - expr: sum(increase(gangkeeper_requeues_total{OURS}[1h]))
      legend: requeues in an hour
    - expr: sum(increase(gangkeeper_time_limit_stops_total{OURS}[1h]))
      legend: stops at a time limit in an hour
- title: Replicas
  description: Exactly one replica should lead.
  type: timeseries
  unit: none
  queries:
    - expr: sum(up{OURS})
      legend: up
    - expr: sum(gangkeeper_leader{OURS})
      legend: leading
- title: Reviews, by result
  description: The result error is a fault in Gangkeeper, and its log has the cause.
  type: timeseries
  unit: reqps
  queries:
    - expr: sum by (result) (rate(gangkeeper_reviews_total{OURS}[$__rate_interval]))
      legend: "{{result}}"
- title: Time to answer a review
  description: The 99th percentile.
  type: timeseries
  unit: s
  queries:
    - expr: histogram_quantile(0.99, sum by (hook, le) (rate(gangkeeper_review_duration_seconds_bucket{OURS}[$__rate_interval])))
      legend: "{{hook}}"
- title: Controller errors
  description: Each failed attempt is retried.
  type: timeseries
  unit: ops
  queries:
    - expr: sum by (controller) (rate(gangkeeper_controller_errors_total{OURS}[$__rate_interval]))
      legend: "{{controller}}"
- title: Age of the most stale watch
  description: This is 0 while every watch works.
  type: timeseries
  unit: s
  queries:
    - expr: max(gangkeeper_view_staleness_seconds{OURS})
      legend: staleness
- title: Time until the certificate expires
  description: The serving certificate that expires first.
  type: timeseries
  unit: s
  queries:
    - expr: min(gangkeeper_certificate_expiry_timestamp_seconds{OURS}) - time()
      legend: time left
