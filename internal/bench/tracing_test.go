package bench

import (
	"fmt"
	"net/http"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/oteladapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

var answerOK = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })

func BenchmarkOpenTelemetry(b *testing.B) {
	for _, routes := range []int{1, 1000} {
		b.Run(fmt.Sprint("routes=", routes), func(b *testing.B) {
			provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
			telemetry, requests := Must(oteladapter.New(oteladapter.Config{MeterProvider: provider})), clients(routes, ipv4)
			for i, r := range requests {
				r.Pattern = fmt.Sprint("/", i)
			}
			drive(b, telemetry.Handler(answerOK), requests, 1, http.StatusOK)
		})
	}
}

func BenchmarkCarriedPriority(b *testing.B) {
	handler := Must(shed.NewPriorities(shed.PrioritiesConfig{Trusted: Must(keyfunc.ParseNetworks("0.0.0.0/0"))})).Handler(answerOK)
	for _, headers := range []int{0, 1, 100} {
		b.Run(fmt.Sprint("headers=", headers), func(b *testing.B) {
			requests := clients(1, ipv4)
			for i := range headers {
				name := fmt.Sprint("Other-", i)
				if i == 0 {
					name = "Scupper-Priority"
				}
				requests[0].Header.Set(name, scupper.PriorityHigh.String())
			}
			drive(b, handler, requests, 1, http.StatusOK)
		})
	}
}
