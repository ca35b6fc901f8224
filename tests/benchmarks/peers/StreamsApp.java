import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The workloads on Kafka Streams, exactly once. Arguments: broker, topic prefix, workload, folder. */
public final class StreamsApp {
    private static final Duration WITHIN = Duration.ofHours(1);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Serde<ObjectNode> CLAIM =
        Serdes.serdeFrom((topic, record) -> write(record), (topic, bytes) -> read(bytes));

    public static void main(String[] arguments) throws IOException {
        String broker = arguments[0], name = arguments[1], workload = arguments[2];
        Path folder = Path.of(arguments[3]);
        Rules rules = new Rules(folder);
        String valid = name + ".valid", invalid = name + ".invalid";

        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, ObjectNode> claims =
            builder.stream(name + ".raw", Consumed.with(Serdes.String(), CLAIM)).mapValues(rules::validate);
        Produced<String, ObjectNode> asJson = Produced.with(Serdes.String(), CLAIM);
        if (workload.equals("dedupe")) {
            builder.addStateStore(
                Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("seen"), Serdes.String(), Serdes.Long()));
            claims.filter((key, record) -> record.has("_errors")).to(invalid, asJson);
            claims.filterNot((key, record) -> record.has("_errors"))
                .selectKey((key, record) -> Rules.duplicateKey(record))
                .repartition(Repartitioned.with(Serdes.String(), CLAIM))
                .process(Repeats::new, "seen")
                .to((key, record, context) -> record.has("_errors") ? invalid : valid, asJson);
        } else {
            claims.to((key, record, context) -> record.has("_errors") ? invalid : valid, asJson);
        }

        Properties settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, name);
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, broker);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, folder.resolve(name).toString());
        settings.put(StreamsConfig.producerPrefix("batch.size"), 256 * 1024);
        new KafkaStreams(builder.build(), settings).start();
    }

    /** Rejects a claim whose key was seen within the window, and gives each claim its id as key again. */
    private static final class Repeats extends ContextualProcessor<String, ObjectNode, String, ObjectNode> {
        private KeyValueStore<String, Long> seen;

        @Override
        public void init(ProcessorContext<String, ObjectNode> context) {
            super.init(context);
            seen = context.getStateStore("seen");
            context.schedule(WITHIN, PunctuationType.STREAM_TIME, this::forget);
        }

        @Override
        public void process(Record<String, ObjectNode> claim) {
            Long before = seen.get(claim.key());
            if (before != null && Math.abs(claim.timestamp() - before) <= WITHIN.toMillis()) {
                Rules.rejectDuplicate(claim.value());
            } else {
                seen.put(claim.key(), claim.timestamp());
            }
            context().forward(claim.withKey(claim.value().get("claim_id").textValue()));
        }

        private void forget(long now) {
            try (var entries = seen.all()) {
                entries.forEachRemaining(entry -> {
                    if (now - entry.value > 2 * WITHIN.toMillis()) seen.delete(entry.key);
                });
            }
        }
    }

    private static ObjectNode read(byte[] bytes) {
        try {
            return (ObjectNode) JSON.readTree(bytes);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static byte[] write(ObjectNode record) {
        try {
            return JSON.writeValueAsBytes(record);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
