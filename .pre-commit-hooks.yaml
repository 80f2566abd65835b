- id: schedop-validate
  name: schedop validate
  description: Checks SchedulerProfiles and scheduler configs.
  entry: schedop validate --allow-empty
  language: python
  files: '(?i)(sched|profile).*\.(ya?ml|json)$'
