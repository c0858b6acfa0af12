package brokertest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker/brokertest"
)

// A record outlives the crash of a broker. In a test, use Start in place of New and Close.
func Example() {
	cluster, err := brokertest.New(brokertest.Options{Brokers: 3})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	ctx := context.Background()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr(); err != nil {
		panic(err)
	}

	if err := cluster.KillBrokers(1); err != nil {
		panic(err)
	}

	client.AddConsumeTopics("greetings")
	fmt.Println(string(client.PollFetches(ctx).Records()[0].Value))
	// Output: hello
}
