-- Argo CD's health check for a SchedulerProfile. It runs without Lua's string and math libraries.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator to see this generation" }
end
local scheduling = conditions.Scheduling
if scheduling ~= nil and scheduling.status == "False" then
  return { status = "Degraded", message = scheduling.reason .. ": " .. scheduling.message }
end
local health = "Progressing"
if ready.reason == "Suspended" then
  health = "Suspended"
elseif ready.status == "True" then
  health = "Healthy"
elseif conditions.Stalled ~= nil then
  health = "Degraded"
end
return { status = health, message = ready.reason .. ": " .. ready.message }
