package ratelimit

import (
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/testkit"
)

func TestLookingUpABlockAllocatesNothing(t *testing.T) {
	l := testkit.Must(New(Config{Rules: []Rule{{Name: "all", Limit: Limit{Count: 1, Per: time.Hour}}}}))
	testkit.Equal(t, "error", l.Block("a", time.Hour), nil)
	testkit.Equal(t, "allocations", testing.AllocsPerRun(100, func() { l.blocks.left("b") }), 0)
}
