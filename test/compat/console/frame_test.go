//go:build compat

package console_test

import (
	"testing"

	"github.com/stretchr/testify/require"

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
