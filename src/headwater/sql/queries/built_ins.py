"""The procedures and functions that come with a database, and that move no data between users' tables."""

import re
from collections.abc import Sequence

_BY_FAMILY = {
    "postgres": (
        r"(?:.*\.)?(?:(?:pg|lo|txid|current|has|jsonb?|array|to)_.*"
        r"|(?:set|next|curr|last)val|set_config|version|pgstat\w+)"
    ),
    "oracle": (
        r"sys\..*|(?:\w+\.)?(?:(?:dbms|utl|apex|owa|ctx|sdo|wwv|wpg|ords)_\w+|htp|htf|owa|ords|standard)\..*"
        r"|raise_application_error"
    ),
    # Users give their own procedures the prefix sp_ too.
    "tsql": (
        r"(?:.*\.)?sys\.\w+|msdb\..*|(?:.*\.)?(?:xp_\w+|fn_(?:trace|virtual|listextended|my_perm|helpcoll|dblog)\w*"
        r"|sp_(?:(?:add|update|drop)extendedproperty|help\w*|who2?|lock|spaceused|configure|recompile"
        r"|refresh(?:view|sqlmodule)|(?:add|drop)(?:role|srvrole|user|login|linked|server|message|type|remote|ump)\w*"
        r"|(?:update|create|auto)stats|(?:add|delete|update|start|stop|attach)_(?:job|alert|operator|schedule)\w*"
        r"|send_dbmail|(?:get|release)applock|(?:un)?bind(?:efault|rule)|set_session_context|settriggerorder"
        r"|(?:table|server|db)option|change(?:db|object)owner|change_users_login|(?:grant|revoke)(?:dbaccess|login)"
        r"|defaultdb|password|oa(?:create|method|destroy|[gs]etproperty|geterrorinfo)|xml_\w+document"
        r"|(?:fulltext|query_store|cdc|trace|xtp|db|pdw|rda|describe)_\w+|columns|tables|depends|[fp]keys|databases"
        r"|readerrorlog|cycle_errorlog|(?:at|de)tach_db|sequence_get_range|estimate_data_compression_savings))"
    ),
    "snowflake": (
        r"(?:.*\.)?(?:system\$.*|(?:information_schema|account_usage)\..*)"
        r"|infer_schema|validate\w*|get_query_operator_stats"
    ),
    "bigquery": r"bq\..*",
    "spark": r"(?:.*\.)?system\.\w+|event_log|cloud_files_state|list_secrets",
    "trino": r"(?:.*\.)?system\.(?!query)\w+",
    "mysql": r"(?:sys|mysql)\..*",
}
_PATTERNS = {family: re.compile(pattern) for family, pattern in _BY_FAMILY.items()}


def is_built_in(parts: Sequence[str], family: str) -> bool:
    return family in _PATTERNS and bool(_PATTERNS[family].fullmatch(".".join(parts).lower()))
