package redisqueue_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/redisqueue"
)

// Any replica that opens the same name can run the job.
func Example() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()
	backend, err := redisqueue.New(client, redisqueue.Config{Name: "exports"})
	if err != nil {
		log.Print(err)
		return
	}
	defer backend.Close()

	exports, err := queue.New(queue.Config{Name: "exports", Backend: backend})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(exports.Enqueue(context.Background(), queue.Work{Key: "ann", Payload: []byte("May")}))
}
