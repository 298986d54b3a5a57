# Each expression ends in a comparison with its threshold. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: weft
    rules:
      - alert: WeftDown
        expr: up{job="weft"} < 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "weft does not answer scrapes."
          description: "The process has ended, or runs without --metrics."

      - alert: WeftStalled
        expr: weft_scheduler_stalled_seconds > 2
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "Virtual threads are runnable, and none gets a carrier."
          description: "/threads lists pinned threads first. /pins has the pins in force."

      - alert: WeftDeadlock
        expr: weft_deadlocked_threads > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $value }} threads are deadlocked."
          description: "/threads begins with each cycle and its stacks."

      - alert: WeftCarrierLimitReached
        expr: increase(weft_carrier_limit_hits_total[5m]) > 0
        labels: { severity: page }
        annotations:
          summary: "Pins or native calls have taken every carrier that --max-carriers allows."
          description: "/pins and /threads show what holds them."

      - alert: WeftLongPin
        expr: weft_oldest_pin_age_seconds > 10
        labels: { severity: ticket }
        annotations:
          summary: "A {{ $labels.reason }} pin has lasted more than 10 seconds."
          description: "/pins has its thread and stack."

      - alert: WeftMuchPinning
        expr: rate(weft_pin_duration_seconds_sum[5m]) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "On average, more than one OS thread is in a {{ $labels.reason }} pin."
          description: "/pins ranks the sites by time pinned."

      - alert: WeftSlowToSchedule
        expr: >-
          histogram_quantile(0.99,
          sum without (cause) (rate(weft_yield_latency_seconds_bucket{cause!="preempt"}[5m]))) > 0.05
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "One runnable thread in 100 waits more than 50 ms for a carrier."
          description: "If the carriers are always busy, /threads shows what runs. If not, look at weft_pause_seconds."

      - alert: WeftMuchPaused
        expr: sum without (kind) (rate(weft_pause_seconds_sum[5m])) > 0.2
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Java threads are stopped for more than a fifth of the time."
          description: "weft_pause_seconds tells the kind. Full collections mean that the heap is too small."
