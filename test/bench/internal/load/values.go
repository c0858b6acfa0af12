package load

import (
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

func randomValue(size int) []byte {
	value := make([]byte, size)
	cryptorand.Read(value)
	return value
}

func randomRecords(topic string, count, size int) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Value: randomValue(size)}
	}
	return records
}

var (
	eventKinds = []string{"view", "click", "search", "add-to-cart", "checkout", "login"}
	countries  = []string{"BR", "DE", "FR", "GB", "IN", "JP", "US"}
)

// textValue is click-stream JSON cut to size: fixed names, a few common words and random numbers.
func textValue(size int) []byte {
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, `{"time":17%011d,"user":%d,"event":%q,"country":%q,"item":"%06x","ms":%d}`,
			rand.N(100_000), rand.N(1_000_000), eventKinds[rand.N(len(eventKinds))], countries[rand.N(len(countries))], rand.N(1<<24), rand.N(2000))
	}
	return text[:size]
}
