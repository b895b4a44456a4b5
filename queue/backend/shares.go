package backend

// shares counts what each tenant holds of something that is bounded. Its zero value is empty.
type shares struct {
	held  map[string]int // has no zeros
	total int
}

func (s *shares) add(tenant string, n int) {
	if s.held == nil {
		s.held = map[string]int{}
	}
	s.total += n
	s.held[tenant] += n
	if s.held[tenant] == 0 {
		delete(s.held, tenant)
	}
}

// capped reports whether tenant holds the most that one may.
func (s *shares) capped(tenant string, most int) bool { return tenant != "" && s.held[tenant] >= most }

// share returns an equal part of bound, among the holders and tenant.
func (s *shares) share(tenant string, bound int) int {
	if s.held[tenant] == 0 {
		return bound / (len(s.held) + 1)
	}
	return bound / len(s.held)
}

// admits reports whether tenant may have one more. Nothing held can be taken back, so a
// tenant under its share may go past the bound, by as much again plus slack.
func (s *shares) admits(tenant string, bound, slack int) bool {
	excess := s.total - bound
	return excess < 0 || tenant != "" && excess-bound < slack && s.held[tenant] < s.share(tenant, bound)
}

// modest reports whether tenant has under half its share. Such tenants together hold under
// half of the bound, so a search that passes over them soon ends.
func (s *shares) modest(tenant string, bound int) bool {
	return 2*s.held[tenant] < s.share(tenant, bound)
}
