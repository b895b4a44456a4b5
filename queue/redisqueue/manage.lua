-- The queue's other operations. ARGV[1] names one, and the rest are its arguments.
local action, output = ARGV[1], {}

if action == 'counts' then
  local running = call('EXISTS', stream) == 1 and call('XPENDING', stream, group)[1] or 0
  return {depth(), running, call('ZCARD', dead), oldest()}

elseif action == 'extend' then -- pairs of ID and delivery; returns the IDs lost
  for i = 2, #ARGV, 2 do
    local job = load(ARGV[i])
    if job and job.state == 'r' and job.delivery == tonumber(ARGV[i + 1]) then
      call('XCLAIM', stream, group, consumer, 0, job.entry, 'JUSTID')
    else
      output[#output + 1] = ARGV[i]
    end
  end

elseif action == 'find' then -- an ID
  local job = load(ARGV[2])
  output[1] = job and row(job, false)

elseif action == 'dead' then -- the first and last index
  for i, id in ipairs(call('ZRANGE', dead, ARGV[2], ARGV[3])) do
    output[i] = row(load(id), true)
  end

else -- 'redrive' or 'purge': MaxDepth, then IDs; returns the IDs taken
  for i = 3, #ARGV do
    if (action == 'purge' or depth() < tonumber(ARGV[2])) and call('ZREM', dead, ARGV[i]) == 1 then
      local job = load(ARGV[i])
      if action == 'purge' then
        forget(job)
      else
        job.state, job.attempts = 'w', 0
        save(job)
        count(job, 1)
        call('XADD', stream, '*', 'id', job.id)
      end
      output[#output + 1] = job.id
    end
  end
end
return output
