"""Writes records for a time and reads them back in a group. librdkafka gets the tokens itself."""

import sys
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def check(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def main() -> None:
    servers, authority, endpoint, client, secret, scope, topic, count = sys.argv[1:]
    login: dict[str, Any] = {
        "bootstrap.servers": servers,
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": authority,
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": endpoint,
        "sasl.oauthbearer.client.id": client,
        "sasl.oauthbearer.client.secret": secret,
        "sasl.oauthbearer.scope": scope,
    }
    producer = Producer({"enable.idempotence": True, **login})
    consumer = Consumer({"group.id": topic, "auto.offset.reset": "earliest", **login})
    consumer.subscribe([topic])
    for number in range(int(count)):
        producer.produce(topic, str(number).encode(), partition=0, on_delivery=check)
        producer.flush()
        time.sleep(0.1)
    values: set[bytes | None] = set()
    while len(values) < int(count):
        message = consumer.poll(1)
        if message is not None and message.error() is None:
            values.add(message.value())
    consumer.close()
    print(len(values), "records")


if __name__ == "__main__":
    main()
