package deploy

import (
	"os/exec"
	"testing"

	"github.com/scupper-go/scupper/examples/shop/service"
)

func TestK6TellsAGuardedShopFromABareOne(t *testing.T) {
	k6 := tool(t, "k6")
	const thresholdsFailed = 99
	for want, config := range map[int]service.Config{0: {}, thresholdsFailed: {Without: service.AllGuards}} {
		// The threshold on latency is lifted: it would measure the machine.
		command := exec.CommandContext(t.Context(), k6, "run", "--no-usage-report", "--quiet", "--address", "127.0.0.1:0",
			"-e", "BASE_URL=http://"+startShop(t, config).addr, "-e", "DURATION=2s", "-e", "P95_MS=600000", "k6/load.js")
		output, err := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != want {
			t.Errorf("k6 exited with %d, want %d: %v\n%s", got, want, err, output)
		}
	}
}
