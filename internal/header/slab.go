package header

import "sync"

// slabSize is the most strings that fit the runtime's 2 KiB size class, with its header.
const slabSize = 127

// Slab gives each response header values of its own, which middleware may edit in place, for one
// allocation in many responses. The zero value is ready. It is not safe for concurrent use.
type Slab struct {
	strings *[slabSize]string
	used    int
}

// Take returns a few empty values that nothing else will be given. They have no spare capacity.
func (s *Slab) Take(n int) []string {
	if s.strings == nil || s.used+n > slabSize {
		s.strings, s.used = new([slabSize]string), 0
	}
	s.used += n
	return s.strings[s.used-n : s.used : s.used]
}

var slabs = sync.Pool{New: func() any { return new(Slab) }}

// Values returns a copy of a few texts, from a [Slab].
func Values(texts ...string) []string {
	slab := slabs.Get().(*Slab)
	values := slab.Take(len(texts))
	slabs.Put(slab)
	copy(values, texts)
	return values
}
