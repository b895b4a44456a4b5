-- Deletes buckets, except any that has been charged since it was read.
--
-- KEYS  the buckets
-- ARGV  what each held
for i, value in ipairs(redis.call('MGET', unpack(KEYS))) do
  if value == ARGV[i] then
    redis.call('DEL', KEYS[i])
  end
end
return 0
