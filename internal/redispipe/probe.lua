-- Fails wherever real work would: on a server that is loading, read-only or out
-- of memory, or for a user who may not read the clock.
redis.call('SET', KEYS[1], redis.call('TIME')[1], 'PX', 1000)
return 1
