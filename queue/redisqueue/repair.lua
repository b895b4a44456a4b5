-- If the hash of jobs was deleted or evicted, this forgets their IDs and counts too, which
-- would otherwise take up room for good.
if call('EXISTS', jobs) == 0 and call('EXISTS', live_shares.key, dead_shares.key, done_shares.key) > 0 then
  for _, tenant in ipairs(call('ZRANGE', turns, 0, max_jobs - 1)) do
    call('UNLINK', lane_prefix .. tenant)
    call('ZREM', turns, tenant)
  end
  if call('EXISTS', turns) == 1 then
    return call_again()
  end
  call('UNLINK', heads, running, delayed, dead, done, live_shares.key, dead_shares.key, done_shares.key)
  call('HDEL', tally.key, 'depth')
end

