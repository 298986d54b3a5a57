# In each test the instance `ill` must fire the alert, and `well` must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'up{instance="ill", job="weft"}', values: 0x20 }
      - { series: 'up{instance="well", job="weft"}', values: 1x20 }
    alert_rule_test:
      - alertname: WeftDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: page, job: weft }
            exp_annotations:
              summary: "weft does not answer scrapes."
              description: "The process has ended, or runs without --metrics."

  - interval: 1m
    input_series:
      - { series: 'weft_scheduler_stalled_seconds{instance="ill"}', values: 0+60x20 }
      - { series: 'weft_scheduler_stalled_seconds{instance="well"}', values: 0 3 0x18 }
    alert_rule_test:
      - alertname: WeftStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: page }
            exp_annotations:
              summary: "Virtual threads are runnable, and none gets a carrier."
              description: "/threads lists pinned threads first. /pins has the pins in force."

  - interval: 1m
    input_series:
      - { series: 'weft_deadlocked_threads{instance="ill"}', values: 2x20 }
      - { series: 'weft_deadlocked_threads{instance="well"}', values: 0x20 }
    alert_rule_test:
      - alertname: WeftDeadlock
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: page }
            exp_annotations:
              summary: "2 threads are deadlocked."
              description: "/threads begins with each cycle and its stacks."

  - interval: 1m
    input_series:
      - { series: 'weft_carrier_limit_hits_total{instance="ill"}', values: 0x12 1x8 }
      - { series: 'weft_carrier_limit_hits_total{instance="well"}', values: 0 1x19 }
    alert_rule_test:
      - alertname: WeftCarrierLimitReached
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: page }
            exp_annotations:
              summary: "Pins or native calls have taken every carrier that --max-carriers allows."
              description: "/pins and /threads show what holds them."

  - interval: 1m
    input_series:
      - { series: 'weft_oldest_pin_age_seconds{instance="ill", reason="monitor"}', values: 0+60x20 }
      - { series: 'weft_oldest_pin_age_seconds{instance="well", reason="monitor"}', values: 9x20 }
    alert_rule_test:
      - alertname: WeftLongPin
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: ticket, reason: monitor }
            exp_annotations:
              summary: "A monitor pin has lasted more than 10 seconds."
              description: "/pins has its thread and stack."

  - interval: 1m
    input_series:
      - { series: 'weft_pin_duration_seconds_sum{instance="ill", reason="monitor"}', values: 0+120x20 }
      - { series: 'weft_pin_duration_seconds_sum{instance="well", reason="monitor"}', values: 0+30x20 }
    alert_rule_test:
      - alertname: WeftMuchPinning
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: ticket, reason: monitor }
            exp_annotations:
              summary: "On average, more than one OS thread is in a monitor pin."
              description: "/pins ranks the sites by time pinned."

  - interval: 1m
    input_series:
      - { series: 'weft_yield_latency_seconds_bucket{instance="ill", cause="io", le="0.05"}', values: 0+900x20 }
      - { series: 'weft_yield_latency_seconds_bucket{instance="ill", cause="io", le="0.1"}', values: 0+1000x20 }
      - { series: 'weft_yield_latency_seconds_bucket{instance="ill", cause="io", le="+Inf"}', values: 0+1000x20 }
      - { series: 'weft_yield_latency_seconds_bucket{instance="well", cause="io", le="0.05"}', values: 0+999x20 }
      - { series: 'weft_yield_latency_seconds_bucket{instance="well", cause="io", le="0.1"}', values: 0+1000x20 }
      - { series: 'weft_yield_latency_seconds_bucket{instance="well", cause="io", le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - alertname: WeftSlowToSchedule
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: ticket }
            exp_annotations:
              summary: "One runnable thread in 100 waits more than 50 ms for a carrier."
              description: "If the carriers are always busy, /threads shows what runs. If not, look at weft_pause_seconds."

  - interval: 1m
    input_series:
      - { series: 'weft_pause_seconds_sum{instance="ill", kind="nursery"}', values: 0+7x20 }
      - { series: 'weft_pause_seconds_sum{instance="ill", kind="full"}', values: 0+7x20 }
      - { series: 'weft_pause_seconds_sum{instance="well", kind="nursery"}', values: 0+7x20 }
      - { series: 'weft_pause_seconds_sum{instance="well", kind="full"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: WeftMuchPaused
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: ill, severity: ticket }
            exp_annotations:
              summary: "Java threads are stopped for more than a fifth of the time."
              description: "weft_pause_seconds tells the kind. Full collections mean that the heap is too small."
