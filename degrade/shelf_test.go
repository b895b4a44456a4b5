package degrade

import (
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestPutRefusesAPageThatAWriteHasOvertaken(t *testing.T) {
	s, at := Must(newShelf(1<<20)), address{path: "/"}
	began := s.writes.Load()
	s.invalidate(at)
	s.put(at, audience{}, nil, "", began, new(entry))
	_, found := s.key(at, nil)
	Equal(t, "found after a read from before the write", found, false)
	s.put(at, audience{}, nil, "", s.writes.Load(), new(entry))
	_, found = s.key(at, nil)
	Equal(t, "found after a later read", found, true)
}
