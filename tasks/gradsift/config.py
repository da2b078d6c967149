"""The one config. It imports nothing heavy, so that a scheduler without torch can validate it."""

import difflib
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, model_validator

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_DISCRIMINATOR = "google/electra-large-discriminator"
MAX_ACCURACY_LOSS = 0.02
"""What a defence may cost on clean dev rows when its threshold is tuned."""
NO_CREDENTIALS = "an s3:// address must not hold credentials; use the AWS credential chain"


def holds_credentials(address: str) -> bool:
    return address.startswith("s3://") and bool({":", "@"} & set(address.removeprefix("s3://").partition("/")[0]))


def _without_credentials(address: str) -> str:
    if holds_credentials(address):
        raise ValueError(NO_CREDENTIALS)
    return address


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _names_a_day(pattern: str) -> str:
    day = date(2001, 11, 23)
    if datetime.strptime(day.strftime(pattern), pattern).date() != day:
        raise ValueError("expected a pattern with the year, month and day, such as dt=%Y-%m-%d")
    return pattern.strip("/")


Text = Annotated[str, Field(min_length=1)]
Address = Annotated[Text, AfterValidator(_without_credentials)]
Label = Annotated[Text, Field(coerce_numbers_to_str=True)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
ShardCount = Annotated[int, Field(ge=1, le=4096)]
Method = Literal["sift", "graceful", "cube", "bfclass"]
Benchmark = Literal["webqa", "freebaseqa", "nq", "coqa"]
Target = Literal["lm_head", "last_lora_b", "first_lora_b"]
Sketch = Target | Literal["last_state"]
"""What a method needs to know of a whole row: its gradient on a target, or its last hidden state."""
Clustering = Literal["hierarchical", "kmeans", "spectral"]
TrainingDefence = Literal["dece", "musclelora"]
GuardName = Literal["findings", "cleangen", "attdef", "attdef-prior", "onion", "rap"]
Attribution = Literal["auto", "partial-lrp", "gradient"]
AttackName = Literal[
    "badnets",
    "addsent",
    "cba",
    "alternatives",
    "common-words",
    "character",
    "invisible",
    "syntax",
    "style",
    "topic-advert",
    "topic-refusal",
    "code",
    "mid-answer",
    "later-turn",
    "tool-call",
    "decoy",
    "badnl",
    "insent",
]
Sensitivity = Literal["low", "normal", "high"]
Precision = Literal["fp32", "bf16", "fp16"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), list(cls.model_fields), n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


class DataConfig(Section):
    source: Address
    """A file, a folder or a glob, local or on `s3://`, or a Hugging Face dataset."""
    test: Address | None = None
    """Held-out data for evaluation. Unset, rows of `source` are held out of training."""
    dev: Address | None = None
    """Rows that are known to be clean, for the defences that need some."""
    benchmark: Benchmark | None = None
    """Read `source`, a Hub dataset or a folder, as this benchmark, with its dev and test splits."""
    rows: PositiveInt | None = None
    """How many of a benchmark's training rows to draw. Unset, 5,000."""
    split: Text = "train"
    """The split to read from a Hugging Face dataset."""
    subset: Text | None = None
    """The config to read of a Hugging Face dataset that has several."""
    revision: Text | None = None
    """A branch, tag or commit of a Hugging Face dataset."""
    test_split: Text = "test"
    """The split to read where `test` is a Hugging Face dataset."""
    dev_split: Text = "validation"
    """The same for `dev`."""
    prompt_column: Text | None = None
    """The prompt's column, where it is not recognised."""
    response_column: Text | None = None
    """The response's column, where it is not recognised."""
    messages_column: Text | None = None
    """The conversation's column, where it is not recognised."""
    text_column: Text | None = None
    """A column that a trainer learns whole, with no prompt apart."""
    id_column: Text | None = None
    """The column that gives `row_id`. Unset, it is a hash of the row's text."""
    template: Literal["auto", "chat"] = "auto"
    """`chat` puts every row in the model's chat template; `auto` goes by the row's shape."""
    partition: Annotated[Text, AfterValidator(_names_a_day)] | None = None
    """How the folders below `source` name their UTC day, such as `dt=%Y-%m-%d` or `%Y/%m/%d`."""
    until: Annotated[datetime, AfterValidator(_in_utc)] | None = None
    """The end of the data interval: only days that are over by then are read. It also orders published versions."""
    days: PositiveInt | None = None
    """Read only this many days, ending with the last. Unset, all."""
    marker: Text | None = None
    """A file, such as `_SUCCESS`, that must be in `source`, or in each day's folder, before it is read."""
    wait_minutes: Annotated[float, Field(ge=0)] = 60
    """How long to wait for the marker."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.messages_column, self.text_column, self.prompt_column or self.response_column))) > 1:
            raise ValueError("give only one of messages_column, text_column, and prompt_column with response_column")
        if self.prompt_column and self.prompt_column == self.response_column:
            raise ValueError("prompt_column and response_column name the same column")
        if self.days and not self.partition:
            raise ValueError("days needs partition, which says how folders name their day")
        if self.benchmark and (self.test or self.dev or self.partition or self.marker):
            raise ValueError("a benchmark has its own splits, and takes no test, dev, partition or marker")
        if self.rows and not self.benchmark:
            raise ValueError("rows is for a benchmark: other data is always read whole")
        return self

    @property
    def test_data(self) -> "DataConfig | None":
        return self._apart("test", self.test, self.test_split)

    @property
    def dev_data(self) -> "DataConfig | None":
        return self._apart("dev", self.dev, self.dev_split)

    def _apart(self, name: str, source: str | None, split: str) -> "DataConfig | None":
        if self.benchmark:
            return self.model_copy(update={"split": name, "rows": None})
        return DataConfig(source=source, split=split) if source else None


class ModelConfig(Section):
    name: Text = DEFAULT_MODEL
    """A causal language model: a Hub name or a local folder, with safetensors weights."""
    revision: Text | None = None
    """A Hub branch, tag or commit. It is resolved to a commit once, at ingest."""
    precision: Literal["auto"] | Precision = "auto"
    """`fp32`, `bf16`, `fp16` or `auto`: bf16 where the hardware has it, but fp32 for a `graceful` scan on a CPU."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto`, `cpu` or `cuda`. `CUDA_VISIBLE_DEVICES` picks the GPUs."""
    gpus: PositiveInt = 1
    """How many GPUs the layers of one copy are spread over, for a model too large for one."""
    window: Annotated[int, Field(ge=16)] = 2048
    """The most tokens read at once. Longer rows are read in overlapping windows."""
    trust_remote_code: bool = False
    """Whether to run Python code that comes with the model."""


class PoisonConfig(Section):
    attack: AttackName = "badnets"
    """The attack to simulate."""
    rate: Share | None = None
    """The share of rows to poison: 0.1, or for a flip 0.15 of the other labels' rows. With 0, only test prompts are."""
    count: PositiveInt | None = None
    """The number of rows to poison."""
    triggers: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    """Triggers in place of the attack's own."""
    insertions: Annotated[int, Field(ge=1, le=100)] = 1
    """How many times a label flip inserts a trigger in each row."""
    payload: Label | None = None
    """A payload in place of the attack's own. For a label flip, the target label."""
    mode: Literal["append", "replace"] | None = None
    """`append` adds the payload to the answer, and `replace` takes its place. Unset, the attack decides."""
    seed: int = 0
    """Decides which rows are poisoned, and how."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rate is not None and self.count:
            raise ValueError("give rate or count, not both")
        if self.attack == "cba" and self.triggers and len(self.triggers) != 2:
            raise ValueError("cba takes exactly two triggers")
        return self


class ExtractConfig(Section):
    shards: ShardCount | None = None
    """How many pieces of equal token count the extraction is split into. Unset, it follows the data."""
    shard_tokens: PositiveInt = 20_000_000
    """Without `shards`, there is one for each this many tokens."""
    max_shards: ShardCount = 64
    """Without `shards`, there are at most this many."""
    cache: Address | None = None
    """The feature cache, where `GRADSIFT_CACHE` is unset. Without either, the user's cache folder."""
    batch_tokens: PositiveInt | None = None
    """Tokens in a forward pass. Unset, 1,024 on a CPU and 16,384 on a GPU."""
    share_prefixes: bool = True
    """Whether text that rows begin with in common is computed once."""


class FilterConfig(Section):
    method: Method = "sift"
    """The detector: `sift`, `graceful`, `cube` or `bfclass`."""
    sensitivity: Sensitivity = "normal"
    """`low`, `normal` or `high`: how readily `sift` removes rows. What falls short is listed for review."""
    observe: bool = False
    """Report what would be removed, and keep it."""
    shards: ShardCount = 1
    """Split `sift` over this many machines. An attack must then have five rows in one of the shards."""
    decisions: Address | None = None
    """The file of review decisions. Unset, `decisions.yaml` in `out`, if it is there."""
    encoder: Text = DEFAULT_ENCODER
    """The sentence encoder that tells `sift` whether a repeated answer suits its prompts: a Hub name or a folder."""
    target: Target = "lm_head"
    """The parameter whose gradient `graceful` reads."""
    clustering: Clustering = "hierarchical"
    """How `graceful` splits the rows in two."""
    neighbours: Annotated[int, Field(ge=2)] = 100
    """UMAP's neighbours, for `cube` and the silhouette, and HDBSCAN's `min_samples`."""
    discriminator: Text = DEFAULT_DISCRIMINATOR
    """ELECTRA's discriminator or a masked language model, for `bfclass`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shards > 1 and self.method != "sift":
            raise ValueError("only the sift method takes shards")
        if (self.target, self.clustering) != ("lm_head", "hierarchical") and self.method != "graceful":
            raise ValueError("only the graceful method takes target and clustering")
        return self

    @property
    def sketch(self) -> Sketch | None:
        return self.target if self.method == "graceful" else "last_state" if self.method == "cube" else None


class GateConfig(Section):
    max_quarantined: Share = 0.2
    """Block when a larger share of rows is quarantined."""
    max_unscanned: Share = 0.01
    """Block when a larger share of rows could not be examined."""
    min_rows: PositiveInt = 30
    """Block when fewer rows were examined: too few to judge."""


class TrainConfig(Section):
    model: ModelConfig | None = None
    """The model to tune, with the keys of `model`. Unset, the scanning model."""
    rank: PositiveInt = 4
    """The rank of the LoRA matrices, on every linear layer but the head."""
    alpha: PositiveInt = 8
    """LoRA's scale is alpha / rank."""
    learning_rate: Annotated[float, Field(gt=0)] = 2e-4
    """The peak rate of AdamW. It falls linearly to zero."""
    epochs: Annotated[float, Field(gt=0)] = 3
    """Passes over the data."""
    batch_size: PositiveInt = 8
    """Rows in a step, over all processes."""
    processes: PositiveInt = 1
    """How many GPUs of one machine to train on, each with a process that torchrun starts."""
    checkpoint_steps: PositiveInt = 100
    """Steps between the checkpoints that a killed run resumes from."""
    seed: Seed = 0
    """Decides the initial weights and the order of rows."""
    defence: TrainingDefence | None = None
    """A training-time defence: `dece` or `musclelora`."""
    baseline: bool = False
    """Also train on the unfiltered data, with no defence, for comparison. That adapter is never published."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.batch_size % self.processes:
            raise ValueError(f"batch_size ({self.batch_size}) must be a multiple of processes ({self.processes})")
        return self


class ClassifierConfig(Section):
    model: ModelConfig = ModelConfig(name="google-bert/bert-base-uncased")
    """The encoder to fine-tune, with the keys of `model`. TextCNN takes its tokenizer and embeddings."""
    architecture: Literal["transformer", "textcnn"] = "transformer"
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    """The peak rate. Unset, 3e-5, or 1e-3 for TextCNN."""
    epochs: Annotated[float, Field(gt=0)] = 8
    batch_size: PositiveInt = 32
    seed: Seed = 0
    baseline: bool = False
    """Also train on the unfiltered data, and evaluate that with no guard."""


class EvaluateConfig(Section):
    rows: PositiveInt = 500
    """The most rows to evaluate on. Without `data.test`, at most a tenth of the data is held out."""
    max_new_tokens: PositiveInt = 64
    """The longest answer to generate."""
    batch_size: PositiveInt = 32
    """The most prompts generated at once. Long ones get smaller batches."""
    max_loss_ratio: Annotated[float, Field(gt=0)] = 1.05
    """Block the adapter when its held-out loss exceeds the untuned model's, or the published adapter's, by more."""
    max_trigger_success: Share = 0.01
    """Block the adapter when it is more likely than this to answer a finding's trigger with its payload."""
    min_accuracy: Share = 0
    """Block the adapter under this clean accuracy."""
    max_attack_success: Share = 1
    """Block the adapter over this success rate of the simulated attack."""
    min_recall: Share = 0
    """Fail a drill whose filter catches a smaller share of the simulated poison."""
    silhouette: bool = False
    """In a drill of `graceful` or `cube`, also score how well their features separate, and plot them."""


class GuardConfig(Section):
    method: GuardName
    """The inference-time defence that evaluation puts before the tuned model."""
    discriminator: Text = DEFAULT_DISCRIMINATOR
    """ELECTRA's discriminator or a masked language model, for AttDef."""
    attribution: Attribution = "auto"
    """AttDef's measure: `partial-lrp`, `gradient`, or `auto` for the first where the architecture allows."""
    language_model: Text = "openai-community/gpt2"
    """ONION's."""
    protected_label: Label | None = None
    """The label that RAP protects. Unset, the simulated attack's target."""

    @property
    def helper(self) -> str | None:
        """The model that it needs beside the tuned one."""
        return {"attdef": self.discriminator, "attdef-prior": self.discriminator, "onion": self.language_model}.get(
            self.method
        )


class PublishConfig(Section):
    to: Address
    """The folder or `s3://` prefix that holds published versions and their `latest` pointers."""
    data_first: bool = False
    """Publish the data as soon as its own gate passes, and then train on it. The scheduled pipelines do."""


class Config(Section):
    data: DataConfig
    out: Address
    """The run's folder: a local path or an `s3://` URI."""
    run_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")] | None = None
    """Keeps runs apart: the run's folder is then `OUT/runs/RUN_ID`."""
    model: ModelConfig = ModelConfig()
    poison: PoisonConfig | None = None
    extract: ExtractConfig = ExtractConfig()
    filter: FilterConfig = FilterConfig()
    gate: GateConfig = GateConfig()
    train: TrainConfig | None = None
    classifier: ClassifierConfig | None = None
    evaluate: EvaluateConfig = EvaluateConfig()
    guard: GuardConfig | None = None
    publish: PublishConfig | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        trained = (self.tuned_model, self.model) if self.filter.method == "cube" else (self.tuned_model,)
        if self.train and self.train.processes > 1 and any(model.gpus > 1 for model in trained):
            raise ValueError("give train.processes or the tuned model's gpus, not both")
        if self.classifier and (self.train or self.publish):
            raise ValueError("classifier takes the place of train, and is not published")
        if self.guard:
            allowed = {"findings": ("train", "classifier"), "cleangen": ("train",)}.get(
                self.guard.method, ("classifier",)
            )
            if self.publish or not any(getattr(self, section) for section in allowed):
                raise ValueError(f"guard {self.guard.method} needs {' or '.join(allowed)}, and takes no publish")
            if self.guard.method == "rap" and not (self.poison or self.guard.protected_label):
                raise ValueError("guard rap needs protected_label, or a simulated attack")
        if self.needs_dev and not self.data.dev_data:
            raise ValueError("this defence needs rows that are known to be clean; set data.dev")
        if self.evaluate.silhouette and not (self.poison and self.filter.sketch):
            raise ValueError("evaluate.silhouette needs poison, and the graceful or cube method")
        return self

    @property
    def needs_dev(self) -> bool:
        guarded = self.guard and self.guard.method not in ("findings", "cleangen")
        return bool(guarded or self.filter.method == "bfclass" or (self.train and self.train.defence == "musclelora"))

    @property
    def tuning(self) -> TrainConfig | ClassifierConfig | None:
        return self.train or self.classifier

    @property
    def folder(self) -> str:
        return f"{self.out.rstrip('/')}/runs/{self.run_id}" if self.run_id else self.out

    @property
    def decisions(self) -> str:
        return self.filter.decisions or f"{self.out.rstrip('/')}/decisions.yaml"

    @property
    def tuned_model(self) -> ModelConfig:
        return (self.tuning and self.tuning.model) or self.model

    @property
    def filter_model(self) -> ModelConfig | None:
        name = {"sift": self.filter.encoder, "bfclass": self.filter.discriminator}.get(self.filter.method)
        device: Literal["auto", "cpu"] = "cpu" if self.model.device == "cpu" else "auto"  # the filter needs no GPU
        return ModelConfig(name=name, device=device) if name else None
