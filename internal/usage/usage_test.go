package usage

import (
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestUseFadesAndLightClientsAreForgotten(t *testing.T) {
	var tally Tally
	tally.Add(1, 64)
	tally.Add(2, 1)
	tally.Halve(3)
	Equal(t, "use, most and total", [...]float64{tally.Of(1), tally.Most(), tally.Total()}, [...]float64{8, 8, 8})
	Equal(t, "clients", tally.Clients(), 1)

	for client := range uint64(5 * maxClients) {
		tally.Add(2+client, 1)
	}
	Equal(t, "clients after a flood", tally.Clients(), maxClients)
	Equal(t, "use and total after a flood", [...]float64{tally.Of(1), tally.Total()}, [...]float64{8, 8 + maxClients - 1})
}
