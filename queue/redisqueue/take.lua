-- Requeues jobs whose lease or delay is over, and starts some.
--
-- ARGV  how many; the lease in milliseconds; the most attempts; the error of a lost job
-- A script may write on a full server once it has deleted. The queue must drain then.
call('HDEL', tally, '')
ensure_group()

for _, pending in ipairs(call('XPENDING', stream, group, 'IDLE', ARGV[2], '-', '+', 256)) do
  local job = load(call('XRANGE', stream, pending[1], pending[1])[1][2][2])
  job.error = ARGV[4]
  finish(job, job.attempts >= tonumber(ARGV[3]) and 'x' or 'w', 0)
end

for _, id in ipairs(call('ZRANGEBYSCORE', delayed, '-inf', now, 'LIMIT', 0, 256)) do
  call('ZREM', delayed, id)
  call('XADD', stream, '*', 'id', id)
end

local read, output, bytes = nil, {}, 0
local wanted = tonumber(ARGV[1])
-- Read in steps, so that large payloads make a short batch.
while #output < wanted and bytes < 4194304 do
  read = call('XREADGROUP', 'GROUP', group, consumer, 'COUNT', math.min(16, wanted - #output), 'STREAMS', stream, '>')
  if not read then
    break
  end
  local job
  for _, entry in ipairs(read[1][2]) do
    job = load(entry[2][2])
    job.state, job.entry, job.attempts, job.delivery = 'r', entry[1], job.attempts + 1, job.delivery + 1
    save(job)
    output[#output + 1] = row(job, true)
    bytes = bytes + #output[#output][8]
  end
  call('HSET', tally, 'taken', job.entry)
end
return output
