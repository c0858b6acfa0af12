//go:build compat

package console_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestAPageWhoseBrokerDiesSaysHowOldItIs(t *testing.T) {
	parallel(t)
	bed := testbed.Start(t, nil)
	b := newBrowser(t, bed.Broker(2).HTTPAddr)
	b.open("")
	b.await(`broker 2 Overview`)
	require.NoError(t, bed.Broker(2).Kill())
	b.await(`The broker does not answer\. This page shows the state at \d\d:\d\d:\d\d UTC\.`)
	b.look("broker-gone")
}

func TestARefreshKeepsTheFocusAndWhatIsTyped(t *testing.T) {
	parallel(t)
	bed := oneBroker(t, nil)
	create := func(topic string) {
		_, err := bed.Admin.CreateTopic(t.Context(), 1, 1, nil, topic)
		require.NoError(t, err)
	}
	create("orders-m")
	create("refunds")
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("topics")
	b.await(`orders-m .* refunds`)
	focused := func() string {
		return evaluate[string](b, `() => document.activeElement.value ?? document.activeElement.innerText`)
	}

	b.fill("filter", "orders")
	create("orders-z")
	require.NotContains(t, b.await(`orders-m .* orders-z`), "refunds")
	require.Equal(t, "orders", focused())

	b.settled("focus a row", `() => { [...root.querySelectorAll("td a")].find(a => a.innerText === "orders-m").focus(); return true; }`)
	create("orders-a")
	b.await(`orders-a .* orders-m`)
	require.Equal(t, "orders-m", focused())
}

func TestAPageDropsWhatNoLongerAnswersItsAddress(t *testing.T) {
	parallel(t)
	bed := oneBroker(t, nil)
	_, err := bed.Admin.CreateTopic(t.Context(), 1, 1, nil, "orders")
	require.NoError(t, err)
	require.NoError(t, bed.Client(t, kgo.DefaultProduceTopic("orders")).ProduceSync(t.Context(), kgo.KeyStringRecord("7", "plank")).FirstErr())
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("messages?topic=orders")
	b.await(`plank`)

	b.fill("key", "7 ")
	b.click("Show")
	b.await(`No record matches\. The key that you gave has a space at one end\.`)
	require.True(t, evaluate[bool](b, `() => { history.back(); return true; }`))
	b.await(`plank`)
	b.fill("from", "yesterday")
	b.click("Show")
	require.NotContains(t, b.await(`is no position`), "plank")

	b.open("topic?topic=orders")
	b.await(`Add partitions`)
	_, err = bed.Admin.DeleteTopic(t.Context(), "orders")
	require.NoError(t, err)
	require.NotRegexp(t, `Add partitions|healthy`, b.await(`does not exist`))
}
