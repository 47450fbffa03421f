groups:
  - name: gavial
    rules:
      - alert: MachineCheck
        expr: sum without (cpu) (increase(gavial_ftrace_mce_count_total[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} reported a hardware error"

      - alert: ThermalThrottling
        expr: sum without (cpu) (increase(gavial_ftrace_thermal_trip_count_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a thermal zone at a trip point"

      - alert: GavialLostEvents
        expr: sum without (cpu) (increase(gavial_capture_lost_events_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lost events, so its totals are too low"

      - alert: GavialIncomplete
        expr: increase(gavial_notices_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} reports {{ $labels.kind }}; see gatord's log"

      - alert: GavialDown
        expr: up{job="gavial"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not being watched"
