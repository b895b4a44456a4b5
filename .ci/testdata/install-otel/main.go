// Command install-otel is a user's program, which .ci/install-check builds outside the checkout.
package main

import (
	"log"

	"github.com/scupper-go/scupper/adapter/oteladapter"
	"github.com/scupper-go/scupper/stack"
)

func main() {
	telemetry, err := oteladapter.New(oteladapter.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := stack.New(stack.Config{Metrics: telemetry}); err != nil {
		log.Fatal(err)
	}
}
