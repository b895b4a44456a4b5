package queue_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scupper-go/scupper/queue"
)

func Example() {
	exports, err := queue.New(queue.Config{Backend: queue.NewMemory(), MaxPerTenant: 1})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	for _, month := range []string{"May", "June"} {
		if _, err := exports.Enqueue(ctx, queue.Work{Key: "tenant-1", Payload: []byte(month)}); err != nil {
			fmt.Println("no room for", month)
		}
	}
	exports.Run(ctx, func(_ context.Context, job queue.Job) error {
		fmt.Println("exporting", string(job.Payload))
		stop()
		return nil
	})
	// Output:
	// no room for June
	// exporting May
}
