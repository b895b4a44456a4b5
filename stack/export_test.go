package stack

import "net/http"

// BeforeEachKey has f called whenever a client's address is worked out, until the next policy.
func (s *Stack) BeforeEachKey(f func()) {
	u := s.current.Load()
	key := u.key
	u.key = func(r *http.Request) string {
		f()
		return key(r)
	}
}
