package broker_test

import (
	"context"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker"
)

// A program runs a broker of its own, on a free port.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "ikada")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	b, err := broker.Start(broker.Config{Settings: map[string]string{
		"log.dirs": dir, "listeners": "127.0.0.1:0", "cluster.listen": "127.0.0.1:0", "http.listen": "off",
	}})
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	if err := b.WaitReady(ctx); err != nil {
		panic(err)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.AllowAutoTopicCreation())
	if err != nil {
		panic(err)
	}
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).First()
	client.Close()
	fmt.Println("offset", record.Offset, err)
	fmt.Println("stopped", b.Stop())
	// Output:
	// offset 0 <nil>
	// stopped <nil>
}
