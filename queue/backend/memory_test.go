package backend_test

import (
	"testing"

	"github.com/scupper-go/scupper/queue/backend"
	"github.com/scupper-go/scupper/queue/queuetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	queuetest.Run(t, func(*testing.T) backend.Backend { return backend.NewMemory() })
}
