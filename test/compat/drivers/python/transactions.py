"""Copies a topic in upper case with librdkafka's transactions, and prints the group's offset after each.

Every ten records are copied in a transaction that is aborted, and then in one that is committed.
Arguments: brokers, input topic, output topic, number of records.
"""

import sys
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

STEP = 10
brokers, source, target, total = sys.argv[1:]


def start_producer() -> Producer:
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": target})
    producer.init_transactions()
    return producer


def copy(consumer: Consumer, producer: Producer, values: list[bytes]) -> None:
    producer.begin_transaction()
    for value in values:
        producer.produce(target, value.upper())
    positions = consumer.position(consumer.assignment())
    producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
    # An abort would drop what has not been sent.
    producer.flush()


def report(consumer: Consumer, event: str) -> None:
    print(event, max(consumer.committed([TopicPartition(source, 0)])[0].offset, 0))


def main() -> None:
    settings = {
        "bootstrap.servers": brokers,
        "group.id": source,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
    }
    producer = start_producer()
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([source])
        for _ in range(int(total) // STEP):
            values = [message.value() or b"" for message in consumer.consume(STEP)]
            copy(consumer, producer, values)
            producer.abort_transaction()
            report(consumer, "aborted")
            copy(consumer, producer, values)
            producer.commit_transaction()
            report(consumer, "committed")

        copy(consumer, producer, [b"zombie"])
        successor = start_producer()
        try:
            producer.commit_transaction()
        except KafkaException as failure:
            report(consumer, failure.args[0].name())
        copy(consumer, successor, [b"end"])
        successor.commit_transaction()


if __name__ == "__main__":
    main()
