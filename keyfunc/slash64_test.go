package keyfunc_test

import (
	"math/rand/v2"
	"net/http"
	"net/netip"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestIPv6KeyIsThePrefixAsNetipPrintsIt(t *testing.T) {
	random, key := rand.New(rand.NewPCG(1, 2)), keyfunc.Peer()
	for range 20_000 {
		bytes := [16]byte{8: 1} // so that it is not IPv4 in disguise
		for i := range 8 {
			bytes[i] = []byte{0, 0, 0, 0x0a, 0x10, 0xff}[random.IntN(6)]
		}
		addr := netip.AddrFrom16(bytes)
		Equal(t, "key", key(&http.Request{RemoteAddr: netip.AddrPortFrom(addr, 443).String()}), netip.PrefixFrom(addr, 64).Masked().String())
	}
}
