//! `nvidia-smi`: its table, its list of GPUs, and `--query-gpu`.

use std::io::Write;

use super::{Card, DRIVER_VERSION};

/// Its own statuses.
const BAD_ARGUMENT: u8 = 2;
const NOT_FOUND: u8 = 6;
const NO_DRIVER: u8 = 9;

const USAGE: &str = "\
softwarp's nvidia-smi describes the simulated GPUs. It takes:
  -L, --list-gpus
  -i, --id=INDEX|UUID|BUS_ID,...
  --query-gpu=FIELD,... --format=csv[,noheader][,nounits]
  --query-compute-apps=FIELD,... --format=csv[,noheader][,nounits]
  --help-query-gpu, --version, -h, --help
";

/// Its names, its unit, and its value.
type Field = (&'static [&'static str], Option<&'static str>, fn(Card) -> String);

const FIELDS: [Field; 22] = [
    (&["index"], None, |card| card.index.to_string()),
    (&["count"], None, |_| Card::all().len().to_string()),
    (&["name", "gpu_name"], None, |card| card.gpu.product.clone()),
    (&["uuid", "gpu_uuid"], None, Card::uuid),
    (&["pci.bus_id", "gpu_bus_id"], None, Card::bus_id),
    (&["driver_version"], None, |_| DRIVER_VERSION.to_owned()),
    (&["compute_cap"], None, |card| format!("{}.{}", card.gpu.compute_capability.0, card.gpu.compute_capability.1)),
    (&["compute_mode"], None, |_| "Default".to_owned()),
    (&["pstate"], None, |_| "P0".to_owned()),
    (&["memory.total"], Some("MiB"), |card| (card.gpu.memory.bytes >> 20).to_string()),
    (&["memory.free"], Some("MiB"), |card| (card.gpu.memory.bytes >> 20).to_string()),
    (&["memory.used"], Some("MiB"), zero),
    (&["utilization.gpu"], Some("%"), zero),
    (&["utilization.memory"], Some("%"), zero),
    (&["temperature.gpu"], None, zero),
    (&["fan.speed"], Some("%"), zero),
    (&["power.draw"], Some("W"), |_| "0.00".to_owned()),
    (&["power.limit"], Some("W"), |_| "0.00".to_owned()),
    (&["clocks.current.sm", "clocks.sm", "clocks.current.graphics", "clocks.gr"], Some("MHz"), sm_clock),
    (&["clocks.max.sm", "clocks.max.graphics", "clocks.max.gr"], Some("MHz"), sm_clock),
    (&["clocks.current.memory", "clocks.mem"], Some("MHz"), memory_clock),
    (&["clocks.max.memory", "clocks.max.mem"], Some("MHz"), memory_clock),
];

fn zero(_: Card) -> String {
    "0".to_owned()
}

fn sm_clock(card: Card) -> String {
    card.gpu.sm.clock_mhz.to_string()
}

fn memory_clock(card: Card) -> String {
    card.gpu.memory.clock_mhz.to_string()
}

type Failure = (u8, String);

/// Gives the exit status.
pub fn main(arguments: &[String]) -> u8 {
    match answer(arguments, Card::all()) {
        Ok(text) => std::io::stdout().write_all(text.as_bytes()).map_or(1, |()| 0),
        Err((status, message)) => {
            _ = writeln!(std::io::stderr(), "softwarp's nvidia-smi: {message}");
            status
        }
    }
}

fn answer(arguments: &[String], mut cards: Vec<Card>) -> Result<String, Failure> {
    if cards.is_empty() {
        return Err((NO_DRIVER, "the simulated GPU is not NVIDIA's".to_owned()));
    }
    let (mut words, mut lists, mut query, mut format) = (arguments.iter().map(String::as_str), false, None, None);
    while let Some(word) = words.next() {
        let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let mut values = || {
            let list = attached.or_else(|| words.next()).ok_or((BAD_ARGUMENT, format!("{option} needs a value")))?;
            Ok::<Vec<_>, Failure>(list.split(',').map(str::trim).collect())
        };
        match option {
            "-h" | "--help" => return Ok(USAGE.to_owned()),
            "--help-query-gpu" => return Ok(FIELDS.map(|(names, ..)| names.join(" or ") + "\n").concat()),
            "--version" => {
                return Ok(format!(
                    "NVIDIA-SMI version  : {DRIVER_VERSION}\nDRIVER version      : {DRIVER_VERSION}\nCUDA Version        : {}\n",
                    cuda_version()
                ));
            }
            "-L" | "--list-gpus" => lists = true,
            "-i" | "--id" => cards = values()?.into_iter().map(|id| chosen(&cards, id)).collect::<Result<_, _>>()?,
            "--query-gpu" | "--query-compute-apps" => query = Some((option == "--query-gpu", values()?)),
            "--format" => format = Some(values()?),
            _ => return Err((BAD_ARGUMENT, format!("{word:?} is not supported; --help lists what is"))),
        }
    }
    match (query, format) {
        (None, None) if lists => Ok(cards
            .iter()
            .map(|card| format!("GPU {}: {} (UUID: {})\n", card.index, card.gpu.product, card.uuid()))
            .collect()),
        (None, None) => Ok(table(&cards)),
        (Some((is_of_gpus, names)), Some(format))
            if format.contains(&"csv") && format.iter().all(|word| ["csv", "noheader", "nounits"].contains(word)) =>
        {
            let (has_header, has_units) = (!format.contains(&"noheader"), !format.contains(&"nounits"));
            // No process of its own uses the GPU.
            let header = || Vec::from_iter(names.iter().map(|name| name.escape_debug().to_string())).join(", ") + "\n";
            if is_of_gpus {
                csv(&cards, &names, has_header, has_units)
            } else {
                Ok(has_header.then(header).unwrap_or_default())
            }
        }
        _ => {
            Err((BAD_ARGUMENT, "a query goes with --format=csv, to which noheader and nounits may be added".to_owned()))
        }
    }
}

fn chosen(cards: &[Card], id: &str) -> Result<Card, Failure> {
    let is_named = |card: &&Card| {
        [card.index.to_string(), card.uuid(), card.bus_id()].iter().any(|name| name.eq_ignore_ascii_case(id))
    };
    cards.iter().find(is_named).copied().ok_or((NOT_FOUND, format!("there is no GPU {id:?}")))
}

fn cuda_version() -> String {
    format!("{}.{}", softwarp_cuda::VERSION_13 / 1000, softwarp_cuda::VERSION_13 % 1000 / 10)
}

fn csv(cards: &[Card], names: &[&str], has_header: bool, has_units: bool) -> Result<String, Failure> {
    let field = |name: &&str| {
        let found = FIELDS.into_iter().find(|(names, ..)| names.contains(name));
        found.ok_or((BAD_ARGUMENT, format!("{name:?} is not a field to query; --help-query-gpu lists them")))
    };
    let fields = names.iter().map(field).collect::<Result<Vec<_>, _>>()?;
    let line = |cell: &dyn Fn(&Field) -> String| Vec::from_iter(fields.iter().map(cell)).join(", ") + "\n";
    let header =
        line(&|(names, unit, _)| names[0].to_owned() + &unit.map(|unit| format!(" [{unit}]")).unwrap_or_default());
    let row = |card: &Card| {
        line(&|(_, unit, value)| {
            value(*card) + &unit.filter(|_| has_units).map(|unit| format!(" {unit}")).unwrap_or_default()
        })
    };
    Ok(has_header.then_some(header).into_iter().chain(cards.iter().map(row)).collect())
}

fn table(cards: &[Card]) -> String {
    let (rule, line) = (format!("+{}+\n", "-".repeat(89)), |text: String| format!("| {text:<87} |\n"));
    let versions = format!(
        "NVIDIA-SMI {DRIVER_VERSION:<18} Driver Version: {DRIVER_VERSION:<14} CUDA Version: {}",
        cuda_version()
    );
    let row = |index: &str, name: &str, bus: &str, memory: &str| {
        line(format!("{index:>3}  {name:<39} {bus:<18} {memory:>23}"))
    };
    let rows = cards.iter().map(|card| {
        row(
            &card.index.to_string(),
            &card.gpu.product,
            &card.bus_id(),
            &format!("0MiB / {}MiB", card.gpu.memory.bytes >> 20),
        )
    });
    let head = [
        rule.clone(),
        line(versions),
        line("Simulated by softwarp".to_owned()),
        rule.clone(),
        row("GPU", "Name", "Bus-Id", "Memory-Usage"),
    ];
    head.into_iter().chain(rows).chain([rule]).collect()
}
