// Runs Kyma's own listener, and prints each event that it yields as a line of JSON.
//
// Usage: kyma-listener ADDRESS MANAGER
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/kyma-project/runtime-watcher/listener/pkg/v2/event"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: kyma-listener ADDRESS MANAGER")
	}
	listener := event.NewSKREventListener(os.Args[1], os.Args[2])
	go func() { log.Fatal(listener.Start(context.Background())) }()
	for received := range listener.ReceivedEvents() {
		if err := json.NewEncoder(os.Stdout).Encode(received.Object.Object); err != nil {
			log.Fatal(err)
		}
	}
}
