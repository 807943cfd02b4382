//! The sample repository: a plan, and the tests that its work must pass.

pub const PLAN_FILE: &str = "plan.md";

const PLAN: &str = "\
# Build an almanac

Each tool is a POSIX shell script that takes a number and prints one line.

## Tools

- Write leap.sh `id: leap` `accept: sh tests/leap.sh`
  - It prints yes for a leap year, and no for any other.
- Write roman.sh `id: roman` `accept: sh tests/roman.sh`
  - It prints the number in Roman numerals.
- Write ordinal.sh `id: ordinal` `accept: sh tests/ordinal.sh`
  - It prints 1st, 2nd, 3rd and so on.

## Together

- Write almanac.sh `id: almanac` `accept: sh tests/almanac.sh`
  - It describes a year, with the three tools.
";

const EXPECT: &str = r#"expect() {
    got=$(sh "$1" "$2")
    [ "$got" = "$3" ] || { echo "$1 $2: expected '$3', got '$got'"; exit 1; }
    echo "ok: $1 $2 is $3"
}
"#;

/// Each path, and its content.
pub const FILES: &[(&str, &str)] = &[
    (PLAN_FILE, PLAN),
    ("tests/expect.sh", EXPECT),
    (
        "tests/leap.sh",
        ". tests/expect.sh\n\
         expect leap.sh 2024 yes\n\
         expect leap.sh 2000 yes\n\
         expect leap.sh 1900 no\n",
    ),
    (
        "tests/roman.sh",
        ". tests/expect.sh\n\
         expect roman.sh 4 IV\n\
         expect roman.sh 1999 MCMXCIX\n",
    ),
    (
        "tests/ordinal.sh",
        ". tests/expect.sh\n\
         expect ordinal.sh 3 3rd\n\
         expect ordinal.sh 12 12th\n\
         expect ordinal.sh 21 21st\n",
    ),
    (
        "tests/almanac.sh",
        ". tests/expect.sh\n\
         expect almanac.sh 1900 'MCM: a common year of the 19th century'\n\
         expect almanac.sh 2024 'MMXXIV: a leap year of the 21st century'\n",
    ),
];
