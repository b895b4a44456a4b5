-- Returns the number in a receipt, or 0. It writes the number back so as to fail on
-- a server that refuses writes, where a missing receipt proves nothing.
local serial = redis.call('GET', KEYS[1]) or '0'
redis.call('PSETEX', KEYS[1], 60000, serial)
return serial
