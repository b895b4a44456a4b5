package store_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/scupper-go/scupper/store"
)

func Example() {
	memory, err := store.NewMemory(store.MemoryConfig{})
	if err != nil {
		log.Fatal(err)
	}
	charges := []store.Charge{{Name: "logins", Key: "ann", Count: 2, Per: time.Hour, Burst: 2, Cost: 1}}
	results := make([]store.Result, len(charges))
	for range 3 {
		paid, err := memory.Charge(context.Background(), charges, results)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(paid, results[0].Remaining)
	}
	// Output:
	// true 1
	// true 0
	// false 0
}
