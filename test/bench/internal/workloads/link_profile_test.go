package workloads

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLinksOwnWorkIsFetchingAndCollectingButNotStoring(t *testing.T) {
	expand := strings.NewReplacer("~", "github.com/ikada-io/ikada/", "kgo.", "github.com/twmb/franz-go/pkg/kgo.")
	for stack, want := range map[string]bool{
		"syscall.read kgo.(*brokerCxn).readConn":                                            true,
		"hash/crc32.Update ~internal/batch.Next ~broker/internal/link.(*fetcher).take":      true,
		"runtime.scanobject runtime.gcDrain runtime.gcBgMarkWorker":                         true,
		"syscall.pwrite ~storage.(*Log).Append ~broker/internal/link.(*fetcher).take":       false,
		"syscall.read ~replication.(*fetcher).run":                                          false,
		"runtime.futex runtime.schedule":                                                    false,
		"runtime.gcAssistAlloc runtime.mallocgc ~storage.(*Log).Append ~replication.Append": true,
	} {
		assert.Equal(t, want, isLinkWork(strings.Fields(expand.Replace(stack))), stack)
	}
}
